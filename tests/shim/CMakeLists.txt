escrow_test(shim)
