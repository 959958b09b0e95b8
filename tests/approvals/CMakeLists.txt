escrow_test(approvals)
