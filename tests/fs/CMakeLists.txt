escrow_test(fs
  commit_fault_test.cc
  commit_race_test.cc
  journal_test.cc
  kept_test.cc
  staging.cc
  store_test.cc
)
