"""What is particular to pictures: their form, colour spaces, neighbourhoods and masks."""
