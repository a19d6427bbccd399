-- The lines: who waits, in what order, and who has gone silent. Each has a sorted set, `waiting`, a
-- hash, `leases`, and two fields of the state.

local ORDINARY, LAST, STAFF = 0, 1, 2
-- The score of someone whom support has put first, and the lowest that is not from a draw.
local FIRST_SCORE, FIRST_TIMED_SCORE = 1, 2 ^ 50

-- In the order in which they are served.
local lines, lines_by_id = {}, {}
for i, described in ipairs(rules.lines) do
  local id, opens_at = described.id, given(described.opens_at) or 0
  local start = max(opens_at, now)
  local suffix = id == ORDINARY and "" or format(":%d", id)
  lines[i] = {
    id = id,
    rank = i,
    opens_at = opens_at,
    start = start,
    is_early = start > now,
    waiting = KEYS[ROOM_KEYS + 2 * i - 1],
    leases = KEYS[ROOM_KEYS + 2 * i],
    frontier = "frontier" .. suffix,
    swept_to = "swept_to" .. suffix,
  }
  lines_by_id[id] = lines[i]
end

-- A ticket for a line that the room does not have stands in the ordinary one.
---@param id number
local function line_for(id)
  return lines_by_id[id] or lines_by_id[ORDINARY]
end

-- A step that adds to a line in bulk keeps count of it.
---@param line table
local function length_of(line)
  return line.length or redis.call("ZCARD", line.waiting)
end

-- Whether `line` is served before `other`, and is open by the time that `other` is.
---@param line table
---@param other table
local function goes_before(line, other)
  return line.rank < other.rank and line.start <= other.start
end

-- Whether `line` opens before `other`, or with it and is served first.
---@param line table
---@param other table
local function is_better(line, other)
  return line.start < other.start or goes_before(line, other)
end

-- Everyone in the lines that go before this one.
---@param own table
local function count_ahead(own)
  local ahead = 0
  for _, line in ipairs(lines) do
    ahead = ahead + (goes_before(line, own) and length_of(line) or 0)
  end
  return ahead
end

-- Everyone in the lines whose opening has come.
local function count_opened()
  local waiting = 0
  for _, line in ipairs(lines) do
    waiting = waiting + (line.is_early and 0 or length_of(line))
  end
  return waiting
end

-- The visitor's line and score, if they are waiting.
---@param id string
local function find(id)
  for _, line in ipairs(lines) do
    local score = redis.call("ZSCORE", line.waiting, id)
    if score then
      return line, tonumber(score)
    end
  end
end

-- Milliseconds in six bytes, the most that Redis fits in its smallest allocation.
local LEASE = ">I6"

---@param span number
local function lease(span)
  return struct.pack(LEASE, floor((clock + span) / 1000))
end

-- A provisional ticket's lease has a seventh byte.
local PROVISIONAL_MARK = "p"

---@param lease_end string
local function is_provisional(lease_end)
  return #lease_end > 6
end

-- Whoever stands further back than `last_firm` is provisional.
---@param score number
local function note_firm_ticket(score)
  state.last_firm = max(state.last_firm, score)
end

---@param lease_end string|false
local function is_silent(lease_end)
  return not lease_end or struct.unpack(LEASE, lease_end) * 1000 <= clock
end

---@param line table
---@param id string
---@param score number
---@param span number
local function enqueue(line, id, score, span)
  redis.call("ZADD", line.waiting, score, id)
  redis.call("HSET", line.leases, id, lease(span))
  note_firm_ticket(score)
end

---@param line table
---@param ... string
local function dequeue(line, ...)
  redis.call("ZREM", line.waiting, ...)
  redis.call("HDEL", line.leases, ...)
end

local WAITING_JSON = '{"waiting":{"number":%d,"score":%d,"line":%d,"ahead":%d,"position":%d}}'

---@param line table
---@param id string
---@param number number
---@param score number
local function waiting_json(line, id, number, score)
  local ahead = count_ahead(line)
  return format(WAITING_JSON, number, score, line.id, ahead, ahead + redis.call("ZRANK", line.waiting, id) + 1)
end

-- The `score`, `line` and `misses` of a visitor who was set aside. There is no score if they were not kept.
---@param id string
local function kept_place(id)
  local score, misses, line = string.match(redis.call("HGET", PLACES, id) or "", "(%d+) (%d+) ?(%d*)")
  return { score = tonumber(score), misses = tonumber(misses) or 0, line = tonumber(line) or ORDINARY }
end

---@param id string
---@param line_id number
---@param score number|string
---@param misses number
local function keep_place(id, line_id, score, misses)
  redis.call("HSET", PLACES, id, format(line_id == ORDINARY and "%d %d" or "%d %d %d", score, misses, line_id))
  redis.call("ZADD", ASIDE, now, id)
end
