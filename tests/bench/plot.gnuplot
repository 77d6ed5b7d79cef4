# page.py puts the data blocks in front.
set terminal svg size 960,560 font "sans,12" background "white" noenhanced
set multiplot layout 2,3
set logscale xy
set border 3 linecolor "gray40"
set tics nomirror
unset mxtics
unset mytics
set grid ytics linetype 1 linecolor "gray90"
set key top left reverse Left samplen 1
set style data linespoints
set style line 1 linecolor "#0b62a4" linewidth 2 pointtype 7 pointsize 0.6
set style line 2 linecolor "#d9731a" linewidth 2 pointtype 5 pointsize 0.6
set style line 3 linecolor "gray50" linewidth 2 pointtype 9 pointsize 0.6 dashtype 2

set xlabel "hosts, on ibsim"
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

set xlabel "hosts, in the simulator"
set xrange [3400:48000]
set xtics (4000, 10000, 20000, 40000)
set key
set title "Memory, MiB"
plot $scale u "hosts":"master_MiB" ls 1 title "master's heap", \
     '' u "hosts":"tables_MiB" ls 3 title "unicast tables"
set title "CPU, s"
plot $scale u "hosts":"up_cpu_s" ls 1 title "bring-up", \
     '' u "hosts":"takeover_cpu_s" ls 3 title "takeover and its sweep"
unset multiplot
