// Calls the service through the client that openapi-generator makes from the schema.
package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"net/http"
	"os"

	variate "example/variate_client"
)

func must[Reply any](reply Reply, _ *http.Response, err error) Reply {
	if err != nil {
		log.Fatal(err)
	}
	return reply
}

// A tensor is a struct with a field for each form that it can take. Set one of them.
func positive(x float64) variate.NullablePositiveTensorOrColumn {
	return *variate.NewNullablePositiveTensorOrColumn(&variate.PositiveTensorOrColumn{Float64: &x})
}

func finite(x float64) variate.NullableRealTensorOrColumn {
	return *variate.NewNullableRealTensorOrColumn(&variate.RealTensorOrColumn{Float64: &x})
}

func values(xs ...float64) variate.NullableValuesOrColumn {
	items := make([]variate.ValuesListItem, len(xs))
	for i := range xs {
		items[i].Float64 = &xs[i]
	}
	return *variate.NewNullableValuesOrColumn(&variate.ValuesOrColumn{ArrayOfValuesListItem: &items})
}

func items(tensor variate.NullableTensor) []variate.TensorListItem {
	return *tensor.Get().ArrayOfTensorListItem
}

func main() {
	configuration := variate.NewConfiguration()
	configuration.Servers[0].URL = "http://127.0.0.1:8000"
	if url := os.Getenv("VARIATE_URL"); url != "" {
		configuration.Servers[0].URL = url
	}
	client := variate.NewAPIClient(configuration)
	ctx := context.WithValue(context.Background(), variate.ContextAccessToken, os.Getenv("VARIATE_API_KEY"))

	normal := variate.Distribution{Normal: variate.NewNormal("normal", finite(0), positive(1))}
	tail := must(client.PointsAPI.Sf(ctx).PointRequest(*variate.NewPointRequest(normal, values(20))).Execute())
	fmt.Printf("tail: %.6e\n", *items(tail.Result)[0].Float64)

	pareto := variate.Distribution{Pareto: variate.NewPareto("pareto", positive(1), positive(2))}
	density := must(client.PointsAPI.LogProb(ctx).PointRequest(*variate.NewPointRequest(pareto, values(0.5))).Execute())
	fmt.Println("outside the support:", *items(density.Result)[0].NonFinite)

	// A list of one missing element, and then 2.
	points := values(0, 2)
	(*points.Get().ArrayOfValuesListItem)[0] = variate.ValuesListItem{ArrayOfAny: new([]any)}
	sf := must(client.PointsAPI.SfGradient(ctx).PointGradientRequest(*variate.NewPointGradientRequest(pareto, points)).Execute())
	inScale := *sf.Gradient["scale"].ArrayOfTensorListItem
	fmt.Println("missing:", inScale[0].Float64 == nil)
	fmt.Println("derivative in scale:", *inScale[1].Float64)

	// Axes past the first are plain values, in which nil is a missing element.
	rows := []variate.ValuesListItem{{ArrayOfAny: &[]any{2, nil}}, {ArrayOfAny: &[]any{4, "Infinity"}}}
	matrix := variate.NewNullableValuesOrColumn(&variate.ValuesOrColumn{ArrayOfValuesListItem: &rows})
	table := must(client.PointsAPI.Sf(ctx).PointRequest(*variate.NewPointRequest(pareto, *matrix)).Execute())
	fmt.Println("rows:", *items(table.Result)[0].ArrayOfAny, *items(table.Result)[1].ArrayOfAny)

	sample := variate.SampleRequest{Distribution: normal}
	first := must(client.DrawsAPI.Sample(ctx).SampleRequest(sample).Execute())
	sample.Seed = &first.Seed
	again := must(client.DrawsAPI.Sample(ctx).SampleRequest(sample).Execute())
	fmt.Println("the seed repeats the draw:", *first.Result.Get().Float64 == *again.Result.Get().Float64)

	for _, fit := range []variate.FitRequest{
		{Family: variate.PtrString("normal")},
		{Family: variate.PtrString("pareto")},
		{Family: variate.PtrString("binomial"), Fixed: map[string]variate.TensorOrColumn{"total_count": {Float64: variate.PtrFloat64(10)}}},
	} {
		fit.Value = values(1, 2, 3, 6)
		fitted := must(client.FittingAPI.Fit(ctx).FitRequest(fit).Execute()).Distribution
		median := must(client.StatisticsAPI.Median(ctx).StatisticRequest(*variate.NewStatisticRequest(fitted)).Execute())
		fields, _ := fitted.ToMap()
		fmt.Printf("the fitted %s has the median %.4f\n", fields["family"], *median.Result.Get().Float64)
	}

	invalid := variate.Distribution{Exponential: variate.NewExponential("exponential", positive(-1))}
	_, _, err := client.StatisticsAPI.Mean(ctx).StatisticRequest(*variate.NewStatisticRequest(invalid)).Execute()
	var failure *variate.GenericOpenAPIError
	if errors.As(err, &failure) {
		problem := failure.Model().(variate.Problem)
		fmt.Println(problem.Status, problem.Errors[0].Pointer)
	}
}
