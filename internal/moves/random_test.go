package moves_test

import (
	"cmp"
	"errors"
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"regexp"
	"strings"
	"testing"

	"github.com/yuba/yuba/internal/addr"
	"github.com/yuba/yuba/internal/moves"
	"github.com/yuba/yuba/internal/moves/movestest"
	"github.com/yuba/yuba/internal/state"
)

var seeds = flag.Uint64("seeds", 100, "how many random projects to rearrange")

// world stands for a backend whose keys follow the stacks' paths, and for tofu.
type world struct {
	t      *testing.T
	stored map[string][]byte
	commit movestest.Commit
	// created has each thing that was ever made.
	created map[string]bool
	// start is the time of the first commit. Each move takes a second.
	start int64
}

func (w world) place(stack string) (moves.Place, error) {
	return moves.Place{ID: stack, InUse: w.commit.Stacks[stack] != nil}, nil
}

func (w world) Source(i int) (moves.Place, error)      { return w.place(w.commit.Moves[i].From.Stack) }
func (w world) Destination(i int) (moves.Place, error) { return w.place(w.commit.Moves[i].To.Stack) }

func (w world) Read(place moves.Place) (*state.State, error) {
	if w.stored[place.ID] == nil {
		return nil, nil
	}
	return state.Parse(w.stored[place.ID])
}

func (w world) Committed() int64 { return int64(len(w.commit.Moves)) + w.start }

func (w world) Declares(e moves.Endpoint) (bool, error) {
	return w.commit.Stacks[e.Stack][state.Enclosing(parse(e.Block.String()))[0].String()] != "", nil
}

func parse(text string) addr.Instance {
	address, _ := addr.Parse(text)
	return address
}

func (w world) fork() world {
	w.stored, w.created = maps.Clone(w.stored), maps.Clone(w.created)
	return w
}

// objects gives a state with the objects of a block: two instances of a resource, or of a module.
func objects(address, thing string) *state.State {
	const resource = `{%s"mode":"managed","type":"terraform_data","name":%q,"instances":[%s]}`
	instance := `{%s"attributes":{"id":"` + thing + `"}}`
	text := fmt.Sprintf(resource, "", strings.TrimPrefix(address, "terraform_data."), fmt.Sprintf(instance+","+instance, `"index_key":0,`, `"index_key":1,`))
	if strings.HasPrefix(address, "module.") {
		text = fmt.Sprintf(resource+","+resource, `"module":"`+address+`[0]",`, "x", fmt.Sprintf(instance, ""), `"module":"`+address+`[1]",`, "x", fmt.Sprintf(instance, ""))
	}
	made, _ := state.Parse([]byte(`{"version":4,"serial":1,"resources":[` + text + `]}`))
	return made
}

func blockOf(address string) addr.Block {
	if strings.HasPrefix(address, "module.") {
		address += ".terraform_data.x"
	}
	block, _ := addr.ParseBlock(address)
	return block
}

var resourceInState = regexp.MustCompile(`^(?:"module":"(module\.\w+)\[\d\]",)?"mode":"managed","type":"terraform_data","name":"(\w+)"`)

// thingsIn names what a state file holds, by top-level block. Each thing must have its two objects.
func (w world) thingsIn(file []byte) map[string]string {
	held, counts, address := map[string]string{}, map[string]int{}, ""
	for part := range strings.SplitSeq(string(file), "{") {
		if match := resourceInState.FindStringSubmatch(part); match != nil {
			address = cmp.Or(match[1], "terraform_data."+match[2])
		} else if rest, isObject := strings.CutPrefix(part, `"id":"`); isObject {
			held[address], _, _ = strings.Cut(rest, `"`)
			counts[address+held[address]]++
		}
	}
	for name, count := range counts {
		if count != 2 || len(counts) != len(held) {
			w.t.Fatalf("%s is no longer whole: %s", name, file)
		}
	}
	return held
}

var (
	errKilled  = errors.New("killed")
	errHarmful = errors.New("harmful")
)

// apply does as the engine does, and is killed before the write with the number kill, if there is one.
func (w world) apply(stack string, kill int) error {
	file, steps := &moves.File{Moves: w.commit.Moves}, &moves.Steps{}
	own, _ := w.Read(moves.Place{ID: stack})
	if own == nil {
		own = state.New()
	}
	record, err := moves.RecordIn(own.Lineage)
	if err == nil && !file.Finished(stack, record) {
		steps, err = file.Steps(file.Linked(stack), w, w.Committed())
	}
	if err != nil {
		return err
	}
	writes := steps.Writes
	if after := steps.After(stack); after != nil {
		own = after.Clone()
		record, _ = moves.RecordIn(own.Lineage)
	} else {
		writes = nil
	}
	code, held, intent := w.commit.Stacks[stack], w.thingsIn(own.Encode()), moves.Intent{Stack: stack}
	var harm error
	for address, thing := range held {
		if code[address] == "" {
			intent.Destroys = append(intent.Destroys, blockOf(address))
		}
		if code[address] != thing {
			intent.Changes = append(intent.Changes, blockOf(address))
			harm = fmt.Errorf("%w: %s:%s is destroyed or replaced", errHarmful, stack, thing)
		}
	}
	for address, thing := range code {
		if held[address] == "" {
			intent.Changes = append(intent.Changes, blockOf(address))
			if intent.Creates = append(intent.Creates, blockOf(address)); w.created[thing] {
				harm = fmt.Errorf("%w: %s:%s is created again", errHarmful, stack, thing)
			}
		}
	}
	if err := cmp.Or(steps.Followed(w), file.Guard(intent, record, w)); err != nil {
		return err
	} else if harm != nil {
		return harm
	}
	for i, write := range writes {
		if i == kill {
			return errKilled
		}
		w.stored[write.Place.ID] = write.State.Encode()
	}
	if kill == len(writes) {
		return errKilled
	}
	for address, thing := range code {
		if held[address] == "" {
			w.created[thing], err = true, errors.Join(err, own.Join(objects(address, thing)))
		}
	}
	own.Serial++
	w.stored[stack] = own.Encode()
	return err
}

// check fails if a thing is in no state, or in more than most.
func (w world) check(most int) {
	w.t.Helper()
	owners := map[string]int{}
	for _, file := range w.stored {
		for _, thing := range w.thingsIn(file) {
			owners[thing]++
		}
	}
	for thing := range w.created {
		if owners[thing] == 0 || owners[thing] > most {
			w.t.Fatalf("%s is in %d states after %v", thing, owners[thing], w.commit.Moves)
		}
	}
}

func (w world) applyAll(random *rand.Rand) {
	w.t.Helper()
	paths := w.commit.Paths()
	for _, i := range random.Perm(len(paths)) {
		if err := w.apply(paths[i], -1); err != nil {
			w.t.Fatalf("%s after %v: %v", paths[i], w.commit.Moves, err)
		}
	}
	w.check(1)
}

func TestRandomMovesSurviveAKillAtEveryWrite(t *testing.T) {
	t.Parallel()
	kills := 0
	for seed := range *seeds {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			random := rand.New(rand.NewPCG(seed, 0))
			history := movestest.History(random, 6)
			w := world{t, map[string][]byte{}, history[0], map[string]bool{}, 1}
			if seed%8 != 0 { // Otherwise it is a new environment, which meets the moves with no states at all.
				w.applyAll(random)
			}
			for _, w.commit = range history[1:] {
				if random.IntN(3) == 0 {
					continue
				}
				stack := w.commit.Paths()[random.IntN(len(w.commit.Stacks))]
				var ends []world
				for kill, err := 0, errKilled; err != nil; kill++ {
					killed := w.fork()
					if err = killed.apply(stack, kill); err != nil && !errors.Is(err, errKilled) {
						t.Fatalf("%s after %v: %v", stack, w.commit.Moves, err)
					}
					killed.check(2)
					killed.fork().applyAll(random)
					kills, ends = kills+1, append(ends, killed)
				}
				w = ends[random.IntN(len(ends))] // The next commit may come before anyone has finished this one.
			}
			w.applyAll(random)
			w.commit.Moves, w.start = nil, 100
			w.applyAll(random)
		})
	}
	t.Logf("%d applies were killed or finished", kills)
}

func TestEarlierCommitsCreateAndDestroyNothingThatMoved(t *testing.T) {
	t.Parallel()
	refusals := 0
	for seed := range *seeds {
		random := rand.New(rand.NewPCG(seed, 1))
		history := movestest.History(random, 4)
		w := world{t, map[string][]byte{}, history[0], map[string]bool{}, 1}
		for _, w.commit = range history {
			w.applyAll(random)
		}
		for i, commit := range history {
			for _, stack := range commit.Paths() {
				old := w.fork()
				old.commit = commit
				if err := old.apply(stack, -1); errors.Is(err, errHarmful) {
					t.Errorf("seed %d, commit %d of %v: %v", seed, i, w.commit.Moves, err)
				} else if err != nil {
					refusals++
				}
			}
		}
	}
	if refusals == 0 {
		t.Error("no commit was refused")
	}
}
