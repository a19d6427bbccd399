-- Samples the lines, for the nodes' rank indexes.
-- Reply  Survey

-- The positions are those of `queue/index.rs`. This is the longest script, and it is a third shorter
-- when the samples go straight to text and Redis is given no number to format.
---@param line table
local function sample(line)
  local key, samples = line.waiting, {}
  local front = redis.call("ZRANGE", key, 0, EXACT - 1, "WITHSCORES")
  for i = 2, #front, 2 do
    samples[i / 2] = format("[%d,%d]", front[i], i / 2)
  end
  local position, waiting = #samples, redis.call("ZCARD", key)
  while position < waiting do
    position = min(position + floor(position / 52), waiting)
    local rank = format("%d", position - 1)
    samples[#samples + 1] = format("[%d,%d]", redis.call("ZRANGE", key, rank, rank, "WITHSCORES")[2], position)
  end
  return format('{"id":%d,"index":{"samples":[%s]}}', line.id, table.concat(samples, ","))
end

local sampled = {}
for i, line in ipairs(lines) do
  sampled[i] = sample(line)
end
local active = redis.call("ZCARD", ACTIVE) - count_staff()
local SURVEY_JSON = '{"at":%d,"last":%d,"active":%d,"lines":[%s]}'
return reply(format(SURVEY_JSON, now, state.last, active, table.concat(sampled, ",")))
