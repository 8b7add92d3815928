//! Stopping the collector, delaying it, seeing what it did, and bringing that back.

mod a_backup_brings_back_what_was_swept;
mod a_delay_leaves_time_to_release;
mod a_pause_stops_every_delete;
mod a_sweep_holds_under_faults;
mod the_history_says_what_went;
