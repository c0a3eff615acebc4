"""Related rows: how often they fool the default job, and how often they are seen where there are none."""
