"""`make bench`: each hot path beside what it is measured against. docs/performance.md has the method."""
