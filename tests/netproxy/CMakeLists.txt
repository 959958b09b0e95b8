escrow_test(netproxy)
