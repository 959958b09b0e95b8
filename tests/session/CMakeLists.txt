escrow_test(session)
