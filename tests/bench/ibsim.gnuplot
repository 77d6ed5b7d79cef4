# page.py puts the data blocks in front.
height = 520
load "style.gnuplot"
set multiplot layout 2,2
set xrange [100:2600]
set xtics (128, 648, 2048)
beside = "u 1:2 ls 1 title 'twinsm', '' u 1:3 ls 2 title 'OpenSM, tuned'"
set title "Cold bring-up, ms"
plot $up_ms @beside
unset key
set title "Pulled cable, gap in ms"
plot $repair_ms @beside
set title "Master killed, gap in ms"
plot $crash_ms @beside
set title "Path queries, ms"
plot $paths_ms @beside
unset multiplot
