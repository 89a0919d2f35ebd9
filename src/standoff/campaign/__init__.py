"""The stages of a campaign, as plain functions."""
