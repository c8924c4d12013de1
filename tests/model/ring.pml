/* The shared-memory ring (src/link/shm/ring/ring.hpp) and its sleep and wake (wake_if in control_socket.hpp,
 * ShmLink::arm and Driver::sleep), on memory that reorders whatever the code does not forbid.
 *
 * A store waits in its side's buffer, and buffered stores land in any order. Spin checks that every record is
 * read whole and in order, and that neither side sleeps for ever. WEAK drops one precaution. */

#define STAMP_RELEASE 1
#define STAMP_ACQUIRE 2
#define TAIL_RELEASE 3
#define SHORT_FIRST_SLEEP 4
#define LOOK_BEFORE_LONG_SLEEP 5

#define RECORDS 4
#define SLOTS 2
#define WRITER 0
#define READER 1

#define BODY(n) ((n) % SLOTS)
#define STAMP(n) (SLOTS + (n) % SLOTS)
#define TAIL (2 * SLOTS)
#define ASLEEP(side) (TAIL + 1 + (side))
#define WORDS (TAIL + 3)

byte memory[WORDS];
byte buffer[2 * WORDS]; /* A value plus one, or 0. */
byte buffered[2];
bool rung[2];

#define PENDING(side, word) buffer[(side) * WORDS + (word)]
#define LOAD(side, word) (PENDING(side, word) != 0 -> PENDING(side, word) - 1 : memory[word])
#define READY(side) (side == WRITER -> n - memory[TAIL] < SLOTS : memory[STAMP(n)] == n + 1)
#define FENCE(side) (buffered[side] == 0)

inline store(side, word, value) {
  atomic { PENDING(side, word) == 0 -> PENDING(side, word) = (value) + 1; buffered[side]++ }
}

active proctype land() {
  byte i;
end:
  do
  :: atomic {
       buffered[WRITER] + buffered[READER] > 0;
       do
       :: i < 2 * WORDS - 1 -> i++
       :: break
       od;
       do
       :: buffer[i] == 0 -> i = (i + 1) % (2 * WORDS)
       :: else -> break
       od;
       memory[i % WORDS] = buffer[i] - 1; buffer[i] = 0; buffered[i / WORDS]--; i = 0
     }
  od
}

/* No fence comes before the load. Ringing is a system call, and so is one. */
inline wake_if(side) {
  if
  :: LOAD(side, ASLEEP(1 - side)) != 0 -> store(side, ASLEEP(1 - side), 0); FENCE(side); rung[1 - side] = true
  :: else
  fi
}

inline arm(side) { store(side, ASLEEP(side), 1); FENCE(side) }

/* The one assumption about time: a store that is under way lands within the first sleep's millisecond. */
inline await(side) {
  do
  :: READY(side) -> break
  :: else ->
     arm(side);
     if
     :: READY(side)
     :: else ->
        if
        :: rung[side]
        :: WEAK != SHORT_FIRST_SLEEP && FENCE(1 - side) ->
           arm(side);
           if
           :: WEAK != LOOK_BEFORE_LONG_SLEEP && READY(side)
           :: else -> rung[side]
           fi
        fi
     fi;
     store(side, ASLEEP(side), 0);
     rung[side] = false
  od
}

active proctype writer() {
  byte n;
  for (n : 0 .. RECORDS - 1) {
    await(WRITER);
    store(WRITER, BODY(n), n + 1);
    WEAK == STAMP_RELEASE || FENCE(WRITER);
    store(WRITER, STAMP(n), n + 1);
    wake_if(WRITER)
  }
}

active proctype reader() {
  byte n, body;
  for (n : 0 .. RECORDS - 1) {
    if
    :: WEAK == STAMP_ACQUIRE -> body = memory[BODY(n)]
    :: else
    fi;
    await(READER);
    if
    :: WEAK == TAIL_RELEASE -> store(READER, TAIL, n + 1); body = memory[BODY(n)]
    :: WEAK == STAMP_ACQUIRE -> store(READER, TAIL, n + 1)
    :: else -> body = memory[BODY(n)]; store(READER, TAIL, n + 1)
    fi;
    assert(body == n + 1);
    body = 0;
    wake_if(READER)
  }
}
