"""The one description of a job."""
