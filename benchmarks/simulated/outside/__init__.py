"""Systems written from the design alone, by an author who had not read the rules of diagnosis."""
