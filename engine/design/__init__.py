"""Seeding, counterbalancing, item sets and the assignment of subjects to conditions."""
