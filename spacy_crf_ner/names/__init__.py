"""Canonical names: one name for all mentions of a person, organization or place."""
