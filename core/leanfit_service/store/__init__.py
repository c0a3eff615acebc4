"""The service's tables and queries."""
