escrow_test(shim acp_test.cc environment_test.cc interruption_test.cc parser_test.cc
  progress_test.cc screen_modes_test.cc sensitive_names_test.cc session_fault_test.cc)
