/*
 * Each sign that another master may have written, and what is in doubt on its account.
 * tests/model/pair.pml includes this file too, so it holds macros only.
 */
#define SCOPE_TABLES 1	   /* every port and table is read back, and repaired */
#define SCOPE_PORTS 2	   /* the ports that the evidence names get ClientReregister */
#define SCOPE_ALL 3	   /* the tables, and ClientReregister for every port */
#define SCOPE_MASTERSHIP 4 /* all that, and no Set meanwhile: we may have a successor */

#define AND_ALL ", and every port must reregister"

/* clang-format off */
/* NAME, its scope, and the reason for the log, which completes "because ...", or NULL. */
#define EVIDENCE_TABLE(X) \
	X(UNPLANNED_TAKEOVER, SCOPE_TABLES,     NULL) \
	X(STALL,              SCOPE_TABLES,     "the other twin may have been master while we stood still") \
	X(PEER_TERM_ENDED,    SCOPE_TABLES,     "the other twin may have been master since we took over") \
	X(PEER_VANISHED,      SCOPE_TABLES,     "the other twin has gone without a word") \
	X(OTHER_MASTER,       SCOPE_TABLES,     "another master has yielded or gone") \
	X(SPLIT,              SCOPE_TABLES,     "the fabric has been split while the other twin was not heard") \
	X(FOREIGN_SM_LID,     SCOPE_PORTS,      NULL) \
	X(CUT_OFF,            SCOPE_PORTS,      NULL) \
	X(DIVERGENT_WRITES,   SCOPE_PORTS,      NULL) \
	X(PORT_UNFENCED,      SCOPE_PORTS,      NULL) \
	X(FENCE_LATE,         SCOPE_ALL,        "the old master was fenced too late" AND_ALL) \
	X(PEER_RESTARTED,     SCOPE_MASTERSHIP, "the other twin has died or has restarted since we stood still" AND_ALL) \
	X(SM_LID_TAKEN,       SCOPE_MASTERSHIP, "another master has had our LID" AND_ALL) \
	X(SM_LID_REROUTED,    SCOPE_MASTERSHIP, "our LID has been routed to another master" AND_ALL) \
	X(LINK_ACTIVATED,     SCOPE_MASTERSHIP, "another master has brought up a link to our switches" AND_ALL)
/* clang-format on */
