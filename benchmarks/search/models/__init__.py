"""The models behind the tables. Each trains some configurations and returns their curves."""
