escrow_test(supervisor)
