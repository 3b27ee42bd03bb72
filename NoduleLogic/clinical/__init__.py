"""What a reader expects beside a score: the Brock probability, and growth between scans."""
