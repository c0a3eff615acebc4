"""Rows that are related, though the spec does not say so. docs/related-rows.md gives the reasoning."""
