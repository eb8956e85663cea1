"""Long, wide and slotted tables, and the choice among them."""
