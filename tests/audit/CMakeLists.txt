escrow_test(audit)
