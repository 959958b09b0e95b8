escrow_test(secrets)
