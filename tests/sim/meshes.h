/* The fabrics of the scenarios about routing, as parts of struct sim_options. */
#pragma once

#define REGULAR(kind, side)                                                                        \
	.topology = { SHAPE_REGULAR, .mesh = (kind), .leaves = (side), .hosts = 1 }
#define TORUS REGULAR(MESH_TORUS, 5)
#define HYPERX REGULAR(MESH_HYPERX, 4)
#define DRAGONFLY REGULAR(MESH_DRAGONFLY, 3)
#define DRAGONFLY_PLUS                                                                             \
	.topology = { SHAPE_DRAGONFLY_PLUS, .pods = 4, .leaves = 2, .spines = 3, .hosts = 2 }
#define TREE .topology = { SHAPE_TWO_LEVELS, .leaves = 6, .spines = 3, .hosts = 2 }
#define TALL_TREE .topology = { SHAPE_THREE_LEVELS, .pods = 3, .leaves = 2, .hosts = 2 }
#define QOS .settings = "qos TRUE"
