package compare

import (
	"cmp"
	"slices"
	"strconv"
	"time"

	"github.com/anishathalye/porcupine"
	"go.etcd.io/etcd/tests/v3/robustness/model"
	"go.etcd.io/etcd/tests/v3/robustness/report"

	"github.com/etcdbench/etcdbench/history"
)

// offset makes room before a history for the read that the validator demands.
const offset = time.Second

// convert words a history's calls for the validator, each as a client of its own.
// It also returns the acknowledged writes in the order of their revisions.
func convert(records []history.Record) ([]report.ClientReport, []model.EtcdRequest) {
	operations := []porcupine.Operation{{
		Call: 1, Return: 2,
		Input:  request(history.Request{Range: &history.Range{Key: "/none"}}),
		Output: model.MaybeEtcdResponse{EtcdResponse: response(history.Request{Range: &history.Range{}}, history.Response{Revision: 1})},
	}}
	var writes []porcupine.Operation
	calls, places := map[uint64]*history.Call{}, map[uint64]int{}
	for _, record := range records {
		switch r := record.(type) {
		case *history.Call:
			calls[r.ID], places[r.ID] = r, len(operations)
			operations = append(operations, porcupine.Operation{
				ClientId: len(operations), Call: int64(offset + r.Time), Return: int64(offset+r.Time) + 1,
				Input: request(r.Request), Output: model.MaybeEtcdResponse{Error: "unknown"},
			})
		case *history.Answer:
			if o := &operations[places[r.Call]]; r.Outcome == history.Succeeded {
				o.Return = int64(offset + r.Time)
				o.Output = model.MaybeEtcdResponse{EtcdResponse: response(calls[r.Call].Request, r.Response)}
				if r.Response.Succeeded {
					writes = append(writes, *o)
				}
			}
		}
	}
	slices.SortFunc(writes, func(a, b porcupine.Operation) int {
		return cmp.Compare(a.Output.(model.MaybeEtcdResponse).Revision, b.Output.(model.MaybeEtcdResponse).Revision)
	})
	var persisted []model.EtcdRequest
	for _, w := range writes {
		persisted = append(persisted, w.Input.(model.EtcdRequest))
	}
	return []report.ClientReport{{KeyValue: operations}}, persisted
}

func value(v history.Value) model.ValueOrHash {
	return model.ValueOrHash{Value: strconv.FormatUint(v.Hash, 16)}
}

func request(r history.Request) model.EtcdRequest {
	if r.Range != nil {
		return model.EtcdRequest{Type: model.Range, Range: &model.RangeRequest{RangeOptions: operation(r).Range, Revision: r.Range.Revision}}
	}
	txn := &model.TxnRequest{Conditions: []model.EtcdCondition{{Key: r.Txn.If[0].Key, ExpectedRevision: r.Txn.If[0].Number}}}
	for _, part := range r.Txn.Then {
		txn.OperationsOnSuccess = append(txn.OperationsOnSuccess, operation(part))
	}
	for _, part := range r.Txn.Else {
		txn.OperationsOnFailure = append(txn.OperationsOnFailure, operation(part))
	}
	return model.EtcdRequest{Type: model.Txn, Txn: txn}
}

func operation(r history.Request) model.EtcdOperation {
	switch {
	case r.Put != nil:
		return model.EtcdOperation{Type: model.PutOperation, Put: model.PutOptions{Key: r.Put.Key, Value: value(r.Put.Value)}}
	case r.Delete != nil:
		return model.EtcdOperation{Type: model.DeleteOperation, Delete: model.DeleteOptions{Key: r.Delete.Key}}
	}
	return model.EtcdOperation{Type: model.RangeOperation, Range: model.RangeOptions{Start: r.Range.Key, End: r.Range.End, Limit: r.Range.Limit}}
}

func response(asked history.Request, r history.Response) model.EtcdResponse {
	if asked.Range != nil {
		return model.EtcdResponse{Revision: r.Revision, Range: new(found(r))}
	}
	branch := asked.Txn.Else
	if r.Succeeded {
		branch = asked.Txn.Then
	}
	txn := &model.TxnResponse{Failure: !r.Succeeded, Results: make([]model.EtcdOperationResult, len(branch))}
	for i, part := range branch {
		switch {
		case part.Range != nil:
			txn.Results[i].RangeResponse = found(r.Responses[i])
		case part.Delete != nil:
			txn.Results[i].Deleted = r.Responses[i].Count
		}
	}
	return model.EtcdResponse{Revision: r.Revision, Txn: txn}
}

func found(r history.Response) model.RangeResponse {
	result := model.RangeResponse{KVs: []model.KeyValue{}, Count: r.Count}
	for _, kv := range r.KVs {
		result.KVs = append(result.KVs, model.KeyValue{
			Key: kv.Key, ValueRevision: model.ValueRevision{Value: value(kv.Value), ModRevision: kv.ModRevision, Version: kv.Version},
		})
	}
	return result
}
