escrow_test(base)
