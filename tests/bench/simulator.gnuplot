# page.py puts the data blocks in front.
height = 280
load "style.gnuplot"
set multiplot layout 1,2
set xrange [3400:48000]
set xtics (4000, 10000, 20000, 40000)
set title "Memory, MiB"
plot $scale u "hosts":"master_MiB" ls 1 title "master's heap", \
     '' u "hosts":"tables_MiB" ls 3 title "unicast tables"
set title "CPU, s"
plot $scale u "hosts":"up_cpu_s" ls 1 title "bring-up", \
     '' u "hosts":"takeover_cpu_s" ls 3 title "takeover and its sweep"
unset multiplot
