//! The promises beside Velero, replicators, operators and people in a hurry.

mod a_hang_names_its_way_out;
mod a_person_cannot_delete_by_mistake;
mod what_others_made_stays;
mod what_velero_restored_stays;
