"""`alignlab compare` on parts with known defects, and on surveys with known changes."""
