"""The scenario tests of tests/cli that ask nothing of Linux in particular."""

import importlib

import pytest

# By module, the tests that are left out: they spell out Linux's paths, names, signals or permissions.
NOT_PORTABLE = {
    "test_hipdnn": [
        "test_mode_a_runs_the_engine_that_hipdnn_ranks_first",
        "test_a_missing_backend_says_where_it_was_sought",
        "test_the_real_hip_runtime_without_a_gpu_fails_the_run",
        "test_the_stand_in_refuses_misuse_and_reports_leaks",
        "test_both_cmake_helpers_enforce_claims",
    ],
    "test_ladder": ["test_support_that_a_sidecar_does_not_list_is_a_note"],
    "test_verification": [],
    "test_workers": [
        "test_an_interrupt_ends_the_workers_and_writes_no_claims",
        "test_terabyte_tensors_cost_nothing_on_the_lower_rungs",
    ],
    "test_writer": [
        "test_groups_are_worked_out_afresh_and_other_engines_keep_their_lines",
        "test_a_declined_claim_stays_unless_removals_are_allowed",
        "test_a_file_that_cannot_be_updated_is_named_and_left_whole",
        "test_running_out_of_space_leaves_the_old_sidecar",
        "test_a_linked_sidecar_is_written_through",
        "test_the_example_engine_claims_what_it_computes",
    ],
}

for module_name, left_out in NOT_PORTABLE.items():
    pytest.register_assert_rewrite(module_name)
    members = vars(importlib.import_module(module_name))
    assert set(left_out) <= set(members)
    globals().update({k: v for k, v in members.items() if k not in left_out and not k.startswith("_")})
