# Reads each user's times in order, and counts the visits. A pause of over half an hour starts one.
BEGIN { FS = OFS = "\t" }
$1 != user { if (NR > 1) print user, visits; user = $1 ""; visits = 1; last = $2; next }
{ visits += $2 - last > 1800; last = $2 }
END { if (NR) print user, visits }
