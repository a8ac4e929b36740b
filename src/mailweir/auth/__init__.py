"""Who really sent a message: SPF, DKIM, DMARC, ARC, and the headers that record them."""
