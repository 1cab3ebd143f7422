# What jq has and jaq's own definitions lack, or define otherwise.

def _cell(text): if . == null then "" elif isstring then text elif isarray or isobject then error("\(.) can't be a cell") else tostring end;
def _join($between): join($between);
def join($between): [.[] | _cell(.)] | _join($between);
def _replace($old; $new): if . == "" then . else . / $old | _join($new) end;
def @csv: map(_cell("\"" + _replace("\""; "\"\"") + "\"")) | _join(",");
def @tsv: map(_cell(_replace("\\"; "\\\\") | _replace("\t"; "\\t") | _replace("\n"; "\\n") | _replace("\r"; "\\r"))) | _join("\t");

def IN(values): . as $it | any(values; . == $it);
def IN(source; values): any(source; IN(values));
def INDEX(rows; key): reduce rows as $row ({}; . + {($row | key | tostring): $row});
def INDEX(key): INDEX(.[]; key);
def JOIN($index; rows; key): rows | [., $index[key]];
def JOIN($index; rows; key; joined): JOIN($index; rows; key) | joined;
def JOIN($index; key): [JOIN($index; .[]; key)];

def from_entries: reduce .[] as $entry ({}; . + {
  ([$entry["key", "k", "name", "Name", "K", "Key"] | values][0] | tostring): [$entry["value", "v", "Value"] | values][0]
});
def with_entries(f): to_entries | map(f) | from_entries;

def leaf_paths: paths(scalars);
def toarray: if isarray then . else [.] end;
def trimstr($ends): ltrimstr($ends) | rtrimstr($ends);
def tostream:
  def below($path):
    if (isarray or isobject) and length > 0
    then keys_unsorted as $keys | ($keys[] as $key | .[$key] | below($path + [$key])), [$path + [$keys[-1]]]
    else [$path, .] end;
  below([]);
