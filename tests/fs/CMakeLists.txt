escrow_test(fs)
