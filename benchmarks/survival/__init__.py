"""Times to an event, against scikit-survival: python -m benchmarks.survival"""
