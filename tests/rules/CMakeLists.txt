escrow_test(rules)
