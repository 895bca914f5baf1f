-- Raises the counter to a floor and adds to it. KEYS: the counter. ARGV: the floor, the count. Returns: the new value.
-- Lua's numbers are doubles, so values stay in decimal text, and only Redis does the sum.
local value, floor = redis.call('GET', KEYS[1]) or '', ARGV[1]
if #value < #floor or (#value == #floor and value < floor) then
  redis.call('SET', KEYS[1], floor)
end
redis.call('INCRBY', KEYS[1], ARGV[2])
return redis.call('GET', KEYS[1])
