set terminal svg size 800,height font "sans,12" background "white" noenhanced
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
set xlabel "hosts"
