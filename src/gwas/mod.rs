//! Association in admixed people.
