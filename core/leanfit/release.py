"""The release number. Answers, logs and workers of different releases never mix."""

VERSION = "0.3.0"
