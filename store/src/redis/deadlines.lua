-- Sets and removes deadlines, in order. KEYS: the sorted set. ARGV: pairs of an auction and a time, empty to remove.
for index = 1, #ARGV, 2 do
  if ARGV[index + 1] == '' then
    redis.call('ZREM', KEYS[1], ARGV[index])
  else
    redis.call('ZADD', KEYS[1], ARGV[index + 1], ARGV[index])
  end
end
