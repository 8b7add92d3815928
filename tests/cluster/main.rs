//! Behaviour on a real control plane, one file for each. `support` has the tour of the harness.

#![allow(clippy::unwrap_used)]

mod support;

mod a_blocker_ends_with_its_cause;
mod admission_leaves_other_objects_alone;
mod alerts_and_dashboard_match_the_metrics;
mod an_orphaning_delete_is_refused;
mod dependents_go_with_their_owner;
mod each_account_can_do_no_more_than_its_job;
mod every_way_to_install_agrees;
mod installing_and_removing;
mod labelling_needs_permission_to_delete;
mod right_under_faults;
mod template_instances_are_made_and_removed_whole;
mod template_instances_give_no_new_power;
mod template_instances_of_openshift_are_owners;
mod template_instances_survive_a_crash;
mod the_demo;
mod the_sandbox;
