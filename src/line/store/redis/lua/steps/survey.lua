-- Samples the lines, for the nodes' rank indexes.
-- Input  null
-- Reply  Survey

local constants = require("constants")
local limits = require("limits")
local lines = require("line")
local room = require("room")
local step = require("step")

local format, min, floor = string.format, math.min, math.floor

-- The positions are those of `model/index.rs`. This is the longest script, and it is a third shorter
-- when the samples go straight to text and Redis is given no number to format.
---@param line Line
local function sample_line(line)
  local key, samples = line.waiting, {}
  local front = redis.call("ZRANGE", key, 0, constants.EXACT - 1, "WITHSCORES")
  for i = 2, #front, 2 do
    samples[i / 2] = format("[%d,%d]", front[i], i / 2)
  end
  local position, waiting = #samples, lines.length_of(line)
  while position < waiting do
    position = min(position + floor(position / 52), waiting)
    local rank = format("%d", position - 1)
    samples[#samples + 1] = format("[%d,%d]", redis.call("ZRANGE", key, rank, rank, "WITHSCORES")[2], position)
  end
  return format('{"id":%d,"index":{"samples":[%s]}}', line.id, table.concat(samples, ","))
end

return step.run(function()
  local sampled = {}
  for rank, line in ipairs(lines.all) do
    sampled[rank] = sample_line(line)
  end
  local SURVEY = '{"at":%d,"last":%d,"active":%d,"lines":[%s]}'
  local active = limits.count_turns()
  return format(SURVEY, room.now, room.state.last, active, table.concat(sampled, ","))
end)
