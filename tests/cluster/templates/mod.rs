//! Templates, their instances and the broker.

mod a_dry_run_shows_what_would_be_created;
mod a_mistake_is_named;
mod a_restored_instance_is_not_gone;
mod every_keep_mark_keeps;
