/* The regular fabrics that are no tree, by which of their switches are cabled together. */
#pragma once

#include <glib.h>
#include <stdbool.h>

enum mesh_shape {
	MESH_TORUS,	/* size by size */
	MESH_HYPERX,	/* the same, with a cable between any two of a row or a column */
	MESH_DRAGONFLY, /* groups of `size` switches, each switch with two cables to other groups */
	MESH_SLIM_FLY,	/* for a prime size that leaves 1 when divided by 4 */
	MESH_HYPERCUBE, /* of `size` dimensions */
	MESH_SHAPES,
};

static inline unsigned mesh_switches(enum mesh_shape shape, unsigned size)
{
	const unsigned counts[] = { size * size, size * size, size * (2 * size + 1),
				    2 * size * size };

	return shape == MESH_HYPERCUBE ? 1U << size : counts[shape];
}

static inline bool is_square_modulo(unsigned number, unsigned prime)
{
	for (unsigned root = 1; root < prime; root++)
		if (root * root % prime == number)
			return true;
	return false;
}

/* For a < b. Switch i has row i / size and column i % size. */
static inline bool mesh_has_cable(enum mesh_shape shape, unsigned size, unsigned a, unsigned b)
{
	unsigned row_a = a / size, row_b = b / size, column_a = a % size, column_b = b % size;
	unsigned apart = row_a == row_b ? column_b - column_a : row_b - row_a;
	bool is_in_line = row_a == row_b || column_a == column_b;

	switch (shape) {
	case MESH_TORUS:
		return is_in_line && (apart == 1 || apart == size - 1);
	case MESH_HYPERX:
		return is_in_line;
	case MESH_DRAGONFLY:
		return row_a == row_b || (column_a == (row_b - 1) / 2 && column_b == row_a / 2);
	case MESH_SLIM_FLY:
		if (row_a == row_b)
			return is_square_modulo(apart, size) == (row_a < size);
		return row_a < size && row_b >= size &&
		       column_a == ((row_b - size) * row_a + column_b) % size;
	default:
		return __builtin_popcount(a ^ b) == 1;
	}
}
