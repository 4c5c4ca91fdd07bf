# The steps by which a policy judges a write. Each names a value for those after it, and all are evaluated.
# policy.go puts the member's own before them: messages, facts, selectors, profiles, tables, ns and kinds.
# webhook/write.go does the same steps in Go, and a property test holds the two together.
# No expression may fail, since the write would then be admitted in silence. And they must stay short:
# an API server compiles them for each lock, in a time that grows with the square of their length.

judge:
  - name: scale
    expression: request.kind.kind == "Scale"
  - name: subject
    expression: "(object == null ? oldObject : object).metadata"
  - name: ref
    expression: '"%s %s/%s".format([kinds[0].name, ns, has(subject.name) ? subject.name : dyn("")])'

  # The controller comes first, as in workload.Owner.
  - name: owners
    expression: >-
      oldObject != null || !has(subject.ownerReferences) ? [] :
      (subject.ownerReferences.filter(o, has(o.controller) && o.controller) + subject.ownerReferences)
      .map(o, "%s %s %s/%s".format([o.apiVersion.contains("/") ? o.apiVersion.split("/")[0] : dyn(""), o.kind, ns, o.name]))

  # A Scale has no labels, so the hub says which instances select its workload. With no word, all do.
  - name: selectedBy
    expression: facts[?"selected " + ref].orValue("")

  # The instances of the namespace, and those of every namespace. Each is: id, name, operation, selector, profile.
  # They count if they cover the kind. A started owner may create what it likes.
  - name: scopes
    expression: >-
      (facts[?"instances " + ns].orValue("") + facts[?"instances "].orValue("")).split(";").map(text, text != "", text.split(","))
      .map(i, size(owners) == 0 || !("started %s %s".format([dyn(i[0]), owners[0]]) in facts), {"instance": dyn(i),
        "kinds": dyn(kinds.filter(k, k.alias in profiles[int(i[4])])),
        "inside": dyn([oldObject, object].map(o, o != null && (scale ? selectedBy == "" || i[0] in selectedBy.split(",") :
          selectors[int(i[3])].all(t, (t.wanted == "true") ==
            (has(o.metadata.labels) && t.key in o.metadata.labels && (t.values == "" || t.values.contains(",%s,".format([o.metadata.labels[t.key]]))))))))})

  # Out of scope counts as 0. But one write that wakes a workload and takes it out of scope is a waking.
  - name: transitions
    expression: >-
      scopes.map(s, size(s.kinds) > 0 && true in s.inside, {"scope": s,
        "old": s.inside[0] ? s.kinds[0].counts[0] : dyn(0),
        "new": s.inside[1] || s.kinds[0].counts[0] == 0 ? s.kinds[0].counts[1] : dyn(0),
        "table": tables[int(facts[?"special %s %s".format([s.instance[0], ref])].orValue(profiles[int(s.instance[4])][s.kinds[0].alias]))]})

  # The classes are those of intercept.Class.
  - name: ruled
    expression: >-
      transitions.map(t, {"transition": t, "class": dyn(
        object == null ? (t.old == 0 ? "delete-stopped" : "delete") :
        t.old == t.new ? "same" :
        t.old == 0 ? (oldObject == null ? "create" : "wake") :
        t.new != 0 ? (t.new > t.old ? "grow" : "shrink") :
        t.scope.kinds[0].counts[1] == 0 && (kinds[0].deletesClaims || scale && "claims " + ref in facts) ? "stop-losing-claims" : "stop")})
      .filter(r, r.class in r.transition.table)

# These word the first ruling, if there is one.
word:
  - name: first
    expression: ruled[0].transition
  - name: state
    expression: 'first.scope.kinds[0].counted ? "with %d replicas".format([first.old + first.new]) : "running"'
  - name: what
    expression: >-
      oldObject == null ? "creating %s %s".format([ref, state]) :
      object == null ? "deleting %s".format([ref]) :
      !first.scope.inside[0] ? "relabelling %s into scope %s".format([ref, state]) :
      !first.scope.inside[1] && first.new == 0 ? "relabelling %s out of scope %s".format([ref, state]) :
      first.scope.kinds[0].counted ? "scaling %s from %d to %d".format([ref, first.old, first.new]) :
      first.new == 0 ? "stopping %s".format([ref]) : "starting %s".format([ref])
  - name: why
    expression: >-
      messages[first.table[ruled[0].class]]
      .replace("<operation>", first.scope.instance[2]).replace("<instance>", first.scope.instance[1]).replace("<less>", "<")
