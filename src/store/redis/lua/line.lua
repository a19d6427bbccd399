-- The lines: who waits, in what order, and who has gone silent. Each has a sorted set, `waiting`, a
-- hash, `leases`, and two fields of the state.

local ORDINARY = 0

-- In the order in which they are served.
local lines, lines_by_id = {}, {}
for i, id in ipairs(rules.lines) do
  local suffix = id == ORDINARY and "" or format(":%d", id)
  lines[i] = {
    id = id,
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

-- Everyone in the lines that are served before `last`, or in all of them.
---@param last table?
local function count_waiting(last)
  local waiting = 0
  for _, line in ipairs(lines) do
    if line == last then
      break
    end
    waiting = waiting + redis.call("ZCARD", line.waiting)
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

local WAITING_JSON = '{"waiting":{"number":%d,"score":%d,"position":%d}}'

---@param line table
---@param id string
---@param number number
---@param score number
local function waiting_json(line, id, number, score)
  return format(WAITING_JSON, number, score, count_waiting(line) + redis.call("ZRANK", line.waiting, id) + 1)
end

-- The score and missed offers of a visitor who was set aside, if they were kept.
---@param id string
local function kept_place(id)
  local score, misses = string.match(redis.call("HGET", PLACES, id) or "", "(%d+) (%d+)")
  return tonumber(score), tonumber(misses) or 0
end

---@param id string
---@param score number|string
---@param misses number
local function keep_place(id, score, misses)
  redis.call("HSET", PLACES, id, format("%d %d", score, misses))
  redis.call("ZADD", ASIDE, now, id)
end
