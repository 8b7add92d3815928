//! Behaviour on a real control plane, one file for each. `support` has the tour of the harness.

#![allow(clippy::unwrap_used)]

mod support;

mod a_blocker_ends_with_its_cause;
mod a_cleanup_starts_at_the_right_time;
mod a_cleanup_survives_its_collector;
mod a_container_is_checked_just_before_its_delete;
mod a_kind_that_cannot_be_watched;
mod a_refused_delete_is_reported_and_resumes;
mod a_restore_deletes_nothing;
mod a_terminal_is_asked_first;
mod admission_leaves_other_objects_alone;
mod alerts_and_dashboard_match_the_metrics;
mod an_operator_marks_what_it_makes;
mod an_orphaning_delete_is_refused;
mod an_unreadable_kind_holds_only_its_users;
mod audit;
mod broker_gives_no_new_power;
mod broker_provisions_binds_and_removes;
mod broker_refuses_bad_requests;
mod broker_survives_crashes_and_races;
mod commands_work_like_kubectl;
mod connecting;
mod containers_wait_while_in_use;
mod copies_are_left_alone;
mod credentials_rotate_without_a_restart;
mod dependents_go_in_waves;
mod dependents_go_with_their_owner;
mod each_account_can_do_no_more_than_its_job;
mod every_ownership_graph_ends;
mod every_way_to_install_agrees;
mod guards;
mod installing_and_removing;
mod kept_and_protected_objects_stay;
mod labelling_needs_permission_to_delete;
mod objects_change_during_a_cleanup;
mod people_adopt_and_release;
mod policies_come_and_go;
mod right_under_faults;
mod template_instances_are_made_and_removed_whole;
mod template_instances_give_no_new_power;
mod template_instances_of_openshift_are_owners;
mod template_instances_survive_a_crash;
mod templates;
mod the_audit_finds_what_is_wrong;
mod the_collector_is_easy_on_the_api_server;
mod the_demo;
mod the_doctor_says_what_to_mend;
mod the_manual_is_true;
mod the_record_tells_how_things_stand;
mod the_sandbox;
mod the_sweep_collects_orphans;
mod the_sweep_spares_what_is_in_doubt;
mod the_tree_shows_what_would_go;
mod uninstalling_leaves_no_finalizer;
