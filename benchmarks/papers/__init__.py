"""The experiments of the three papers behind leanfit's strategies. Each writes its tables into docs/papers.md."""
