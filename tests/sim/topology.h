/* Fabrics to run on. The twins' ports are the first and the last of the adapter ports. */
#pragma once

#include "tests/meshes.h"
#include "tests/sim/fabric.h"

enum shape {
	SHAPE_TWO_LEVELS,
	SHAPE_THREE_LEVELS,
	SHAPE_ONE_SWITCH,
	SHAPE_BACK_TO_BACK,
	SHAPE_IRREGULAR, /* a random tree of leaves, and as many more cables as there are spines */
	SHAPE_REGULAR,	 /* `mesh`, whose size is `leaves` */
	SHAPE_DRAGONFLY_PLUS, /* pods with no cores, and two cables between the spines of any two */
};

/* A count left at zero takes a small default. Every leaf has a last port with no cable. */
struct topology {
	enum shape shape;
	unsigned pods;
	unsigned leaves, spines; /* to a pod */
	unsigned hosts;		 /* to a leaf */
	enum mesh_shape mesh;

	bool mixed;		    /* MTUs, VLs, speeds, kinds of port 0 and table sizes differ */
	bool has_aggregation_nodes; /* one in each switch, on a port beyond its others */
	/* Shares of the hosts, in percent. */
	unsigned without_reregister, without_spare_pkey;
};

/* Builds it and switches it on. */
void topology_build(struct fabric *fabric, const struct topology *topology);
