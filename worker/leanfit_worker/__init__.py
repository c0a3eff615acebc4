"""The coordinator, the Celery dispatcher and the Celery task."""
