-- Takes a node's report, and samples the line for its rank index.
-- Input  Report
-- Reply  Survey

local last_sequence = string.match(redis.call("HGET", NODES, input.node) or "-1", "%S+")
if input.sequence > tonumber(last_sequence) then
  redis.call("HSET", NODES, input.node, format("%d %d", input.sequence, clock))
  redis.call("HINCRBY", TRAFFIC, "errors", input.traffic.errors)
  for bucket, answers in ipairs(input.traffic.latencies) do
    if answers > 0 then
      redis.call("HINCRBY", TRAFFIC, bucket, answers)
    end
  end
end

local nodes = redis.call("HGETALL", NODES)
for i = 1, #nodes, 2 do
  if tonumber(string.match(nodes[i + 1], " (%d+)")) <= clock - NODE_TIMEOUT then
    redis.call("HDEL", NODES, nodes[i])
  end
end

local adapted = given(input.adapted)
if adapted and input.follows == state.adapted_at then
  state.adapted, state.adapted_at = adapted.admit, adapted.at
  state.adapted_base, state.adapted_strain = adapted.base, adapted.strain
end

if given(input.point) and clock >= state.charted_at + HISTORY_STEP then
  state.charted_at = clock
  redis.call("RPUSH", HISTORY, input.point)
  redis.call("LTRIM", HISTORY, -HISTORY_LENGTH, -1)
end

local traffic = { errors = tonumber(redis.call("HGET", TRAFFIC, "errors")) or 0, latencies = {} }
for bucket in ipairs(input.traffic.latencies) do
  traffic.latencies[bucket] = tonumber(redis.call("HGET", TRAFFIC, bucket)) or 0
end

-- The positions are those of `queue/index.rs`. This is the longest script, and it is a third shorter
-- when the samples go straight to text and Redis is given no number to format.
local samples = {}
local front = redis.call("ZRANGE", WAITING, 0, EXACT - 1, "WITHSCORES")
for i = 2, #front, 2 do
  samples[i / 2] = format("[%d,%d]", front[i], i / 2)
end
local position, waiting = #samples, redis.call("ZCARD", WAITING)
while position < waiting do
  position = min(position + floor(position / 52), waiting)
  local rank = format("%d", position - 1)
  samples[#samples + 1] = format("[%d,%d]", redis.call("ZRANGE", WAITING, rank, rank, "WITHSCORES")[2], position)
end

local active, sampled = redis.call("ZCARD", ACTIVE), table.concat(samples, ",")
local index = format('{"at":%d,"last":%d,"active":%d,"samples":[%s]}', now, state.last, active, sampled)
return reply(format('{"index":%s,"nodes":%d,"traffic":%s}', index, redis.call("HLEN", NODES), encode(traffic)))
